"""What is told to people: built once from blocks, and rendered as text or as Markdown."""
