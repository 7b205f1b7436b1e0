"""A microphone, its front end and the alarm in the fabric, around a streaming core."""
