"""Running a program on an emulator, and timing the path that it takes."""
