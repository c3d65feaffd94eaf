"""`python -m reid_audit`."""

from reid_audit.cli import main

if __name__ == "__main__":
    main()
