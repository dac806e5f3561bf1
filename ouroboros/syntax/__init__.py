"""Every shared question about Python source."""
