CFLAGS = -std=c99 -O2 -Wall -Wextra -pedantic -Werror
LDLIBS = -lEGL -lGLESv2

include $(shell gpushade paths make)

build/enhance: main.c build/enhance.h
	$(CC) $(CFLAGS) -Ibuild main.c -o $@ $(LDLIBS)
