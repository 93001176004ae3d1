/* The stack lies lowest, so that it cannot run into the variables. The bootloader uses RAM from 0x20008000 up and
   from the top down, so what must outlast a reset lies between. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x27000, LENGTH = 64K
    STACK (rw) : ORIGIN = 0x20002000, LENGTH = 8K
    RAM (rw) : ORIGIN = 0x20004000, LENGTH = 208K
    KEPT (rw) : ORIGIN = 0x20038000, LENGTH = 8K
}

ENTRY(on_reset)
stack_top = ORIGIN(STACK) + LENGTH(STACK);

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) . = ALIGN(4); firmware_end = .; } > FLASH
    .data : { *(.data .data.*) } > RAM
    .bss (NOLOAD) : { bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(4); bss_end = .; } > RAM
    .kept (NOLOAD) : { *(.uninitialized_data.kept) } > KEPT
    /DISCARD/ : { *(.ARM.exidx*) }
}

ASSERT(SIZEOF(.data) == 0, "Nothing gives variables their first values: start them at zero.")
