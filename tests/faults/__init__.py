"""Kills, full disks, damaged caches and second runs. Each must end in a clear message or a recovery."""
