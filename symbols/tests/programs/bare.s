# A function, code without a symbol, and a label without a size, with nothing between them.
    .text
    .globl named, label
    .type named, @function
named:
    .cfi_startproc
    nop
    ret
    .cfi_endproc
    .size named, . - named

    .cfi_startproc
    .fill 9, 1, 0x90
    ret
    .cfi_endproc

label:
    .cfi_startproc
    .fill 3, 1, 0x90
    ret
    .cfi_endproc

    .cfi_startproc
    .fill 5, 1, 0x90
    ret
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
