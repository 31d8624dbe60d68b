# A table of three functions in the form of Go 1.20. A real one is too large to fuzz quickly.
	.macro function entry, name, flags
	.long \entry, \name - names, 0, 0, depths - values
	.long 0, 0, 0, 0, 0
	.byte 0, \flags, 0, 0
	.endm

	.section .gopclntab, "a"
table:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 3, 0, 0x40 # functions, source files, where the code starts
	.quad names - table, 0, 0, values - table, list - table
names:	.byte 0
name1:	.asciz "main.main"
name2:	.asciz "runtime.systemstack"
name3:	.asciz "runtime.sigreturn"
values:	.byte 0
depths:	.byte 2, 4, 48, 20, 47, 1, 0
	.byte 0x55, 0x48, 0x89, 0xe5 # a prologue, for where the table stands for the code too
list:	.long 0, first - list, 0x20, second - list, 0x800, third - list, 0x820, 0
first:	function 0, name1, 0
second:	function 0x20, name2, 2
third:	function 0x800, name3, 1

	.section .note.GNU-stack, ""
