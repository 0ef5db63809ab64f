"""Speed against peers, and accuracy on real speech. Not part of the installed package."""
