"""The calls behind the commands. They read data, check it, drive the engine and write files."""
