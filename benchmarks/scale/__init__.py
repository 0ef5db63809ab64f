"""What each command costs on archives and clinics of several sizes."""
