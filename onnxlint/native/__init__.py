"""Run native code in child processes, where a crash or a hang costs only one check."""
