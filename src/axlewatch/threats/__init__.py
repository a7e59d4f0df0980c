"""TGEM, from Shukla and Bhatnagar: the threat graph of a vehicle's streams, and its threats in order."""
