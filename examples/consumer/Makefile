CFLAGS = -std=c99 -O2 -Wall -Wextra -pedantic -Werror

# `make VULKAN=1` builds it for Vulkan, and `make` for OpenGL ES.
ifdef VULKAN
GPUSHADE_FLAGS = --target vulkan
SOURCE = vulkan.c
LDLIBS = -lvulkan
else
SOURCE = main.c
LDLIBS = -lEGL -lGLESv2
endif

include $(shell gpushade paths make)

build/enhance: $(SOURCE) build/enhance.h
	$(CC) $(CFLAGS) -Ibuild $(SOURCE) -o $@ $(LDLIBS)
