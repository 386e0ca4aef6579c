"""All that reaches into the private parts of Faust and aiokafka, whose versions are pinned for that reason."""
