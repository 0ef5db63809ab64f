"""Every command on three archives, and on a tenth of the two large ones."""
