"""The state's own files: STAAR grades 3-8, end-of-course and interim."""
