"""A small program that starts one command under Landlock and seccomp, and watches it from outside.

Landlock limits the files that a process can open, and little else: it gives no private network and
no private list of processes, and lets `chmod` through. So a seccomp filter holds up the calls that
Landlock cannot judge, and the supervisor answers each: a connection may go to the command's own
servers and to the services in its orders, a signal to its own processes, and a change of mode,
owner or time to its own files. When the command ends, so does all that it started.

Under bubblewrap only connections are supervised, to keep a command to some services of a network
that it shares. A held call's arguments are read from the caller's memory, where another thread
could change them. That stops faulty code, and is no defence against a program written to escape.

It starts for every confined command, so it imports only the standard library.
"""
