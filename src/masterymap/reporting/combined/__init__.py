"""The site that covers all assessments: the agency, its districts, schools, classes and students."""
