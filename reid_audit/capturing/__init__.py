"""`capture`: runs the user's program, and saves each evaluation that it makes as a plain folder."""
