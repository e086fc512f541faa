"""Redis keys, transactions and large values, on which the features' stores are built."""
