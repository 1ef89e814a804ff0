"""Types that match what the code does. The command line is the only public interface."""
