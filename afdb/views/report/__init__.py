"""Self-contained HTML reports: one for the cohort, and one for a patient."""
