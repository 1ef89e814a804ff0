"""The backend over libucc, which is loaded only when it is asked for."""
