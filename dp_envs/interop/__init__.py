"""All that we know about other people's environments and wrappers, each fact once."""
