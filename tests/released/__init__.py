"""What version 0.1.0 printed and stored, recorded from that version. Users rely on all of it."""
