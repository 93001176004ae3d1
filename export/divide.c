// Division for the Pi Zero, whose processor has no instruction for it. The compiler calls these two functions.
// A double gives the exact result, since a quotient of 32-bit integers never rounds up to a whole number.
unsigned __aeabi_uidiv(unsigned value, unsigned by) { return (unsigned)((double)value / by); }

int __aeabi_idiv(int value, int by) { return (int)((double)value / by); }
