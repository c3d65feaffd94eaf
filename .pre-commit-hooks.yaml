- id: reid-audit-verify
  name: reid-audit verify
  description: Audit the locked runs again, and hold them to reid-audit.lock.
  entry: reid-audit verify
  language: python
  pass_filenames: false
  # Features are seldom under version control, so no staged file shows that they have changed.
  always_run: true

- id: reid-audit-verify-receipts
  name: reid-audit verify --receipts
  description: Recompute the figures in reid-audit.lock from their receipts, with no features.
  entry: reid-audit verify --receipts
  language: python
  pass_filenames: false
  always_run: true
