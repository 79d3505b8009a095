// Windows calls this as it loads a library, and a C runtime would otherwise supply it.

int DllMainCRTStartup(void *library, unsigned reason, void *reserved) { return 1; }
