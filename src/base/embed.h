/* A file's bytes inside the program. */
#pragma once

/* Declares NAME[] and NAME_end[]. A NUL follows the bytes. */
#define EMBED(name, file)                                                                  \
	__asm__(".pushsection .rodata\n.balign 8\n" #name ": .incbin \"" file "\"\n" #name \
		"_end: .byte 0\n.popsection");                                             \
	extern const char(name)[] __attribute__((visibility("hidden")));                   \
	extern const char name##_end[] __attribute__((visibility("hidden")))
