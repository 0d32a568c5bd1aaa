"""The detached process that runs steps and records them on disk, so that they outlive `tiphys`.

One supervisor serves all the steps that one `tiphys` starts, and ends after the last of them. It
imports only the standard library, and little of that: it is forked once for each sandbox.
"""
