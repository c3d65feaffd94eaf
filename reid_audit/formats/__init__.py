"""From one file to arrays, a table or figures."""
