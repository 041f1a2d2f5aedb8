"""jfsl and its peers, side by side in one run. Every measured program is a process of its own."""
