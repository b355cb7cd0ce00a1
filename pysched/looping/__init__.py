"""What is known about loops, and the changes to them that make code larger."""
