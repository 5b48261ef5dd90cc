/*
 * The map btl_cookies. Its key is a link's cookie plus a breakpoint's file offset, and its value is
 * that breakpoint's cookie. Such a link's cookie is a mark, a serial number, and room for offsets.
 */
#pragma once

#define BTL_MAX_COOKIES 65536

#define BTL_COOKIE_MARK 0xb71c000000000000ULL
#define BTL_COOKIE_MARK_MASK 0xffff000000000000ULL
#define BTL_COOKIE_SERIAL_SHIFT 36
