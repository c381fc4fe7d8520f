# A user's project. `cargo xtask cmake` builds it, and says in WANTED which version to ask for.
cmake_minimum_required(VERSION 3.19)
project(dice C)

find_package(lrng ${WANTED} REQUIRED)
# A dependency may ask again.
find_package(lrng REQUIRED)

add_executable(dice ../../examples/dice.c)
target_link_libraries(dice PRIVATE lrng::lrng)

add_executable(dice-static ../../examples/dice.c)
target_link_libraries(dice-static PRIVATE lrng::static)
