package limits

// FormBytes bounds a form posted to the UI. The largest is a task for the router, percent-encoded.
const FormBytes = 1 << 20
