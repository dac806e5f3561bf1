"""What crosses an application's boundary, and the varying of a call inside its test.

`traffic` and `calls` are the base. Each adapter records one library's traffic and describes its
objects, `adapters` picks those that are needed, and `reruns` serves the Crucible's requests.

A test that Ouroboros writes gets a copy of the definitions that it needs. So, but for `adapters`,
`record`, `sites` and `reruns`, they use only each other and `standins`, and define no name twice.
"""
