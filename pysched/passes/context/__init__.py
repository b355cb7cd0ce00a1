"""What every pass works with: undoable edits, costs, and the rules of motion and renaming."""
