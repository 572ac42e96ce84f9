"""The intermediate form: its nodes and types, and how to build, walk and print them."""
