"""The pages. They only read: their forms and buttons call the API."""
