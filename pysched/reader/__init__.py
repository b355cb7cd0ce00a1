"""From GNU assembly syntax to a Program."""
