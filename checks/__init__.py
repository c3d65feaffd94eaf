"""The built-in checks, one per module. They load as any plugin does."""
