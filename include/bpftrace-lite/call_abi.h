/* What the tool tells an ON_ENTRY or ON_RETURN program about the user function that it is on. */
#pragma once

#define BTL_CALL_FORM_PREFIX "btl_call_form_"
#define BTL_BY_THREAD "btl_goroutine"

struct btl_call_form {
	__u8 is_user;
	__u8 is_go; /* and the script has a return probe on Go code */
};
