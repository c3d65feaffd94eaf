"""Where and why the model fails: the breakdowns of every report, and the illustrations of the HTML one."""
