"""What a diff touches: its obligations."""
