/* Roomy, so that any model links; the simulator measures what is used. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 1M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 256K
}
ENTRY(start)

SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > FLASH
    /* STAGES */
    .shared : { *(.text .text.* .rodata .rodata.* .srodata .srodata.*) . = ALIGN(4); } > FLASH
    .data : { data_start = .; *(.data .data.* .sdata .sdata.*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : { *(.bss .bss.* .sbss .sbss.* COMMON) . = ALIGN(4); bss_end = .; } > RAM
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame*) }

    data_image = LOADADDR(.data);
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
