add_subdirectory(batch)
