"""What rules are made of: places in a function, facts about its names, and pieces of syntax."""
