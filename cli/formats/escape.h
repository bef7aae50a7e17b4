/* Writes clean text (see name_clean) so that it stays text in each format. */
#pragma once

#include <stdio.h>

/* With its quotes. */
void put_json_string(FILE *out, const char *text);

/* For an element's content or an attribute's value. */
void put_xml(FILE *out, const char *text);

/* For a cell of a table in GitHub's Markdown. */
void put_markdown(FILE *out, const char *text);

/* The same outside a table, where a backslash before a bar would show. */
void put_markdown_in_prose(FILE *out, const char *text);

/* As a frame of a folded stack, which has no escapes: ';' becomes ':', and a space before a last word that is
 * a number becomes '_', or that would be read as a count. */
void put_folded(FILE *out, const char *text);
