"""The shipped kind of estimator: small networks on log mel spectra. Only this package knows their input."""
