"""The code that runs inside the target's interpreter.

It is copied into scratch under another name, so it imports itself only relatively. It needs
nothing but the standard library and pytest, and runs on Python 3.9. Tests like to mock `time`,
`open` and `os`, so it binds what it needs at import.
"""
