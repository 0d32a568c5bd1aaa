"""The program that loads a Python file, under the interpreter of that file's project.

That interpreter may be Python 3.9 and may lack Tiphys. So these modules import only the standard
library, Hera and, by relative names, each other.
"""
