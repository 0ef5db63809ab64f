"""The local page of `afdb serve`."""
