"""The jobs that users run, put together from the layers below."""
