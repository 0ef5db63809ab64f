"""Sheets and audio to validated rows."""
