"""How far each recording lies from the controls, and where."""
