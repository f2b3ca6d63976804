"""Reading and writing tables: files, frames and MovieLens by name."""
